//! Reaching a cluster as kubectl does, and what a release consists of.
