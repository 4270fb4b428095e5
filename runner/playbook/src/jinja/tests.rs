//! Rendering, end to end in memory.
