//! Background loops: bootstrap objects and housekeeping.
