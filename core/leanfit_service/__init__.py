"""What the API and the worker share: the service's settings and its database."""
