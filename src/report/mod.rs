//! Plots and the self-contained HTML reports.
