# A project of a user's own. The tests copy this directory out of the checkout, and build it against an installed ebbtide.
cmake_minimum_required(VERSION 3.16)
project(cycles C CXX)

find_package(ebbtide 0.1 REQUIRED)
find_package(Threads REQUIRED)
add_compile_options(-Wall -Wextra -pedantic -Werror)

add_executable(cycles_c cycles.c)
set_target_properties(cycles_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(cycles_c ebbtide::ebbtide Threads::Threads)

# The package must raise this to C++17.
add_executable(cycles_cpp cycles.cpp)
set_target_properties(cycles_cpp PROPERTIES CXX_STANDARD 11 CXX_EXTENSIONS OFF)
target_link_libraries(cycles_cpp ebbtide::ebbtide Threads::Threads)
