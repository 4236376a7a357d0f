"""`cohort`: choosing audiences and keeping them."""
