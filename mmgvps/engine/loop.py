"""A training loop that resumes at once."""

from itertools import chain, repeat
from typing import Any

from mmengine.dataset import InfiniteSampler
from mmengine.runner import IterBasedTrainLoop, set_random_seed

from mmgvps.registry import LOOPS


@LOOPS.register_module()
class ResumableLoop(IterBasedTrainLoop):
    """Resumes with a new data order. mmengine's loop loads every past batch in order to skip it."""

    dataloader_iterator: Any

    def run(self) -> Any:
        sampler = self.dataloader.sampler
        if self.iter and isinstance(sampler, InfiniteSampler):
            sampler.seed += self.iter
            sampler.indices = sampler._indices_of_rank()
            seed = set_random_seed(self.runner.seed + self.iter, diff_rank_seed=True)
            if self.dataloader.worker_init_fn is not None:
                self.dataloader.worker_init_fn.keywords["seed"] = seed
            del self.dataloader_iterator  # stops the workers that hold the old seed
            self.dataloader._iterator = None
            self.dataloader_iterator = chain(repeat(None, self.iter), self.dataloader)
        return super().run()
