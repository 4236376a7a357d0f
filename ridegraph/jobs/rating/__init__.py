"""The commands of the rating model: `train`, `compare`, `study`, `predict` and `calls`.

They join `ml.rating` to the workspace and the graph. Of the other jobs, they may import `data` and `network`.
"""
