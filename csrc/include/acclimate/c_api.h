/* The C API: a forest detector that adapts. No exception leaves it, and nothing is printed. */
#ifndef ACCLIMATE_C_API_H
#define ACCLIMATE_C_API_H

#include <stddef.h>
#include <stdint.h>

#include "acclimate/api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  ACCLIMATE_OK = 0,
  /* Bad input, a damaged model, or a file that cannot be read or written. */
  ACCLIMATE_ERROR = 1,
  ACCLIMATE_OUT_OF_MEMORY = 2,
  ACCLIMATE_BUDGET_TOO_SMALL = 3
} acclimate_status;

/* Filled in by a call that fails, unless it is NULL. Such a call writes no other result. */
typedef struct {
  char message[256];
  /* With ACCLIMATE_BUDGET_TOO_SMALL: the least budget that will do. */
  size_t bytes_needed;
} acclimate_error;

enum { ACCLIMATE_RGB = 0, ACCLIMATE_BGR = 1, ACCLIMATE_GREY = 2 };

/* 8-bit pixels from the top-left one. The library reads them only during a call. */
typedef struct {
  const uint8_t* pixels;
  size_t width, height;
  /* The bytes from one row to the next. Negative if rows are stored bottom first. */
  ptrdiff_t stride;
  int format;
} acclimate_image;

typedef struct {
  float left, top, right, bottom;
} acclimate_box;

typedef struct {
  acclimate_box box;
  float score;
  uint32_t label;
} acclimate_detection;

typedef struct {
  acclimate_box box;
  uint32_t label;
  /* Not 0: neither an object nor background. */
  int ignored;
} acclimate_annotation;

/* A detector or a kit. It never changes, so any number of threads may use it. */
typedef struct acclimate_model acclimate_model;

ACCLIMATE_API acclimate_status acclimate_load_file(const char* path, acclimate_model** model,
                                                   acclimate_error* error);
ACCLIMATE_API acclimate_status acclimate_load_memory(const void* bytes, size_t size,
                                                     acclimate_model** model,
                                                     acclimate_error* error);
/* Whenever the process or the power fails, the path holds the old file or the new one, whole. */
ACCLIMATE_API acclimate_status acclimate_save(const acclimate_model* model, const char* path,
                                              acclimate_error* error);
ACCLIMATE_API size_t acclimate_class_count(const acclimate_model* model);
/* UTF-8 that lasts as long as the model, or NULL if there is no such label. */
ACCLIMATE_API const char* acclimate_class_name(const acclimate_model* model, size_t label);
ACCLIMATE_API int acclimate_is_kit(const acclimate_model* model);
/* Returns 1 if the model stores a pixel range, and writes its ends to those of `low` and `high`
   that are not NULL. Otherwise returns 0 and writes nothing. Convert a high-bit-depth frame for
   this model by rounding 255 * (value - low) / (high - low), clamped to 0..255. */
ACCLIMATE_API int acclimate_get_pixel_range(const acclimate_model* model, double* low,
                                            double* high);
ACCLIMATE_API void acclimate_model_free(acclimate_model* model);

/* The working memory of detection. Each thread needs its own. */
typedef struct acclimate_scanner acclimate_scanner;

ACCLIMATE_API acclimate_status acclimate_scanner_new(acclimate_scanner** scanner,
                                                     acclimate_error* error);
/* Detections by falling score, which last until the scanner's next call. Only the first frame of
   a size allocates, for each model. */
ACCLIMATE_API acclimate_status acclimate_detect(acclimate_scanner* scanner,
                                                const acclimate_model* model,
                                                const acclimate_image* image,
                                                const acclimate_detection** detections,
                                                size_t* count, acclimate_error* error);
ACCLIMATE_API void acclimate_scanner_free(acclimate_scanner* scanner);

enum {
  /* Path-Adapt for a kit, and else Blend-Adapt. */
  ACCLIMATE_DEFAULT_METHOD = 0,
  ACCLIMATE_NODE_ADAPT = 1,
  ACCLIMATE_PATH_ADAPT = 2,
  ACCLIMATE_TREE_ADAPT = 3,
  ACCLIMATE_BLEND_ADAPT = 4
};

/* 0 is the default of every field. */
typedef struct {
  int method;
  uint64_t seed;
  /* The most bytes that the adapter holds at once, the new model included. 0 is no limit. */
  size_t memory_budget;
  /* With a budget: the largest frame that will be added. */
  size_t max_width, max_height;
} acclimate_adapter_settings;

/* Collects labelled frames, and adapts a model to them. One thread may use it at a time. */
typedef struct acclimate_adapter acclimate_adapter;

/* The adapter shares the source, so the two may be freed in any order. */
ACCLIMATE_API acclimate_status acclimate_adapter_new(const acclimate_model* source,
                                                     const acclimate_adapter_settings* settings,
                                                     acclimate_adapter** adapter,
                                                     acclimate_error* error);
ACCLIMATE_API acclimate_status acclimate_add_frame(acclimate_adapter* adapter,
                                                   const acclimate_image* image,
                                                   const acclimate_annotation* annotations,
                                                   size_t count, acclimate_error* error);
/* Makes a new model, on the calling thread. The source and the frames stay as they are. */
ACCLIMATE_API acclimate_status acclimate_adapt(const acclimate_adapter* adapter,
                                               acclimate_model** adapted, acclimate_error* error);
ACCLIMATE_API void acclimate_adapter_free(acclimate_adapter* adapter);

#ifdef __cplusplus
}
#endif

#endif
