"""A training step of a public model. It runs in a Python that has MindSpore and mindcv.

Usage: training_step.py MODEL OPTIMIZER AMP_LEVEL [IMAGE_SIZE [EXTRA]], such as `resnet18 momentum O0`.
AMP_LEVEL may be `bf16`. EXTRA is `scale` for loss scaling, or `clip` for clipping and a moving average.
With --on-request it prints the time of the compile, and then that of a step for each line it reads.
"""

import sys
import time

import mindcv
import mindspore as ms
import numpy as np
from mindcv.utils.train_step import TrainStep

BATCH, CLASSES, STEPS = 4, 10, 12

name, optimizer, amp_level, *more = (word for word in sys.argv[1:] if word != "--on-request")
side = int(more[0]) if more else 224
ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": "O1"})
network = mindcv.create_model(name, num_classes=CLASSES)
if amp_level == "bf16":
    network, amp_level = ms.amp.auto_mixed_precision(network, "O2", ms.bfloat16), "O0"
update = mindcv.optim.create_optimizer(network.trainable_params(), opt=optimizer, lr=1e-3)
loss = mindcv.loss.create_loss(name="CE", label_smoothing=0.1)
if "clip" in more:
    whole = ms.nn.WithLossCell(ms.amp.auto_mixed_precision(network, amp_level), loss)
    step = TrainStep(whole, update, scale_sense=ms.Tensor(128.0), ema=True, clip_grad=True).set_train()
else:
    scaling = {"loss_scale_manager": ms.amp.DynamicLossScaleManager()} if "scale" in more else {}
    step = ms.amp.build_train_network(network, update, loss, level=amp_level, **scaling).set_train()
images = ms.Tensor(np.random.default_rng(0).normal(size=(BATCH, 3, side, side)), ms.float32)
labels = ms.Tensor(np.arange(BATCH), ms.int32)


def step_seconds():
    started = time.perf_counter()
    step(images, labels).asnumpy()
    return time.perf_counter() - started


if "--on-request" in sys.argv:
    print("\nseconds", step_seconds(), flush=True)
    for _ in sys.stdin:
        print("seconds", min(step_seconds(), step_seconds()), flush=True)  # the first warms the caches
else:
    for _ in range(STEPS):
        step_seconds()
