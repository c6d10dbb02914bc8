"""From kernels to the device: each part's result, rows and sentences, for the page and the API alike."""
