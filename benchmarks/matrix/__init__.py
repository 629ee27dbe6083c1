"""Every public function, estimator and command, from each kind of input, at three sizes."""
