# A host compiler that embeds Sluice. Build it against an installed Sluice:
#
#   cmake -S examples/embed -B build/embed -DCMAKE_PREFIX_PATH=PREFIX
#   cmake --build build/embed

cmake_minimum_required(VERSION 3.25)
project(Embed LANGUAGES C CXX)

find_package(Sluice 0.1 REQUIRED CONFIG)

add_executable(embed-cpp embed.cpp)
target_link_libraries(embed-cpp PRIVATE Sluice::Sluice)

add_executable(embed-c embed.c)
target_link_libraries(embed-c PRIVATE Sluice::CAPI)
