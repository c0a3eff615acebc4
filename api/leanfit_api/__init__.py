"""The REST routes and the web pages."""
