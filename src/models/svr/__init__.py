"""Support vector regression with a mixed kernel."""
