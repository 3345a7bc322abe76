"""What the two interactive front ends share, and the plain one of them."""
