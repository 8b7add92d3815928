//! Templates, their instances and the broker.
