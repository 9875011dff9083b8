"""What the pages share: the open study, its running job, and the threads that work for them."""
