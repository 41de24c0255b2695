"""Command suites: any program, over a parameter grid."""
