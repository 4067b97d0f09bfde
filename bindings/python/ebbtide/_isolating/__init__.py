"""`isolated` and `%%isolated`. internal/isolation supervises the calls; this carries Python's side of them."""
