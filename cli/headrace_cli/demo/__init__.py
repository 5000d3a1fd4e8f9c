"""`headrace demo`: sample databases, an embedded broker, a Tidepool stand-in and a tour."""
