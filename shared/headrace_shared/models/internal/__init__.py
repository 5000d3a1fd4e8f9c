"""Models for calls between services. Users never see them."""
