//! The admission rules, the roles and the chart.
