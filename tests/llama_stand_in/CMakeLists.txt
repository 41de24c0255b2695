cmake_minimum_required(VERSION 3.16)
project(stand_in NONE)

# Its own target, as upstream's libraries are: two parallel copies to one file can fail.
add_custom_target(backend
    ${CMAKE_COMMAND} -E make_directory ${CMAKE_BINARY_DIR}/bin
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/backend.json ${CMAKE_BINARY_DIR}/bin/libggml-metal.dylib
    VERBATIM)

foreach(program test-llama-archs test-fusion)
    add_custom_target(${program}
        ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/stand_in.py ${CMAKE_BINARY_DIR}/bin/${program}
        VERBATIM)
    add_dependencies(${program} backend)
endforeach()
