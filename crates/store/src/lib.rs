//! The revision log, its index and watches, and the back ends under them.
