"""Response surfaces: polynomials of the second degree, with their terms chosen."""
