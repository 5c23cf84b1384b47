"""What any fitted model does, however it was learned: predict, explain, calibrate and save."""
