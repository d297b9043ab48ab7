default_scope = "mmgvps"
default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50, log_metric_by_epoch=False),
    checkpoint=dict(
        type="CheckpointHook",
        by_epoch=False,
        interval=500,
        max_keep_ckpts=2,
        save_best="VPQ",
        rule="greater",
    ),
)
log_processor = dict(type="PrefixedValidation", by_epoch=False, window_size=50)
randomness = dict(seed=0, diff_rank_seed=True)
