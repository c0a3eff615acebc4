"""The commands and the HTTP client."""
