"""Twins, mock observation and the toy universe."""
