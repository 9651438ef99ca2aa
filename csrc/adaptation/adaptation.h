#pragma once

#include "forest/building.h"
#include "qp/hinge_problem.h"
#include "runtime/random.h"

// The three methods of "Node-Adapt, Path-Adapt and Tree-Adapt: Model-Transfer Domain Adaptation
// for Random Forest". In each, `target` holds target samples alone.

namespace acclimate {

using Solver = std::function<HingeSolution(const HingeProblem&)>;

/// Node-Adapt's step at one node, which declines if the result separates nothing.
std::optional<Node> adapt_split(const Node& source, const Learning& target, const Subset& reaching,
                                const Adaptation& constants, const Solver& solve, Random& random);

Tree node_adapt(const Tree& source, const Learning& target, const Adaptation& constants,
                Random random);

/// Reads only the source's topology, selectors, sides and path SVMs.
Tree path_adapt(const Tree& source, const Learning& target, const Adaptation& constants,
                Random random);

TreeMaker tree_adapt(const Forest& source, size_t trees, const Adaptation& constants,
                     Random random);

/// Our own method, which joins Node- and Tree-Adapt. It judges the source on `target`.
TreeMaker blend_adapt(const Forest& source, size_t trees, const Samples& target,
                      const Adaptation& constants, const Random& random);

/// Adapts the first `trees` of `source`, which must outlive the result.
TreeMaker adapting(const Forest& source, size_t trees, const Samples& target,
                   const Adaptation& adaptation, const Random& random);

}  // namespace acclimate
