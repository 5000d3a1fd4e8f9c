"""The systems that pipelines write to. `base` says what each must do."""
