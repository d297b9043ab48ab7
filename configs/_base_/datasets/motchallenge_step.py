# MOTChallenge-STEP. Model classes: "motchallenge-step".
_base_ = "video.py"

reader = dict(type="MotChallengeStep", root="data/motchallenge_step")
train_dataloader = dict(dataset=dict(reader=reader))
val_dataloader = dict(dataset=dict(reader=reader))
test_dataloader = val_dataloader
