# Table 2, V5: the complete method, with the recipe of section 5.2.
_base_ = "../gvps/gvps_r50_cityscapes-vps.py"

load_from = "work_dirs/depth_r50_cityscapes/iter_180000.pth"
# The paper gives no patience. The best checkpoint is kept either way.
custom_hooks = [dict(type="EarlyStoppingHook", monitor="VPQ", rule="greater", patience=10)]
