//! The built-in API: its resources, and the rules of each kind.
