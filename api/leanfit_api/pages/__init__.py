"""The web pages: rendered on the server, and usable without their one script."""
