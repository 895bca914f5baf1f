//! A deterministic simulator that runs real nodes under seeded faults.
