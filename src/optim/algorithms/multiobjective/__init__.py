"""The searches for several objectives, and the selection and variation that they share."""
