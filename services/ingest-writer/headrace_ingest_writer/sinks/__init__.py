"""The systems that pipelines write to, and what their responses mean."""
