// Ulna's libraries are built with hidden visibility, so they export only what these macros mark.
#pragma once

/// Marks a public function, or a public class that has members in the library or virtual functions. A class's mark also
/// covers its vtable and type information, which exceptions and dynamic_cast need across libraries.
#define ULNA_API __attribute__((visibility("default")))

/// Marks a private nested class, which would otherwise be exported with the class around it.
#define ULNA_LOCAL __attribute__((visibility("hidden")))
