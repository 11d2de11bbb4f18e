//! Value-by-value arithmetic and statistics.
