"""What `check_op`, `gradcheck` and the exercises share."""
