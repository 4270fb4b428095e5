//! The real binary on scratch folders. Nothing here needs root or a server.
#![cfg(test)]
