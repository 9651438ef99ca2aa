cmake_minimum_required(VERSION 3.24)
project(robot LANGUAGES CXX)

find_package(acclimate 0.1 REQUIRED)
add_executable(robot robot.cpp)
target_link_libraries(robot PRIVATE acclimate::acclimate)
