"""What fused graphs become: kernel JSON, names, kernel selection and the build queue."""
