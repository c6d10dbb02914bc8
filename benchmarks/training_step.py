"""A training step of a public model. It runs in a Python that has MindSpore and mindcv.

Usage: training_step.py MODEL OPTIMIZER AMP_LEVEL [IMAGE_SIZE], such as `resnet18 momentum O0`.
"""

import sys

import mindcv
import mindspore as ms
import numpy as np

BATCH, CLASSES, STEPS = 4, 10, 12

name, optimizer, amp_level, *size = sys.argv[1:]
side = int(size[0]) if size else 224
ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": "O1"})
network = mindcv.create_model(name, num_classes=CLASSES)
step = ms.amp.build_train_network(
    network,
    mindcv.optim.create_optimizer(network.trainable_params(), opt=optimizer, lr=1e-3),
    mindcv.loss.create_loss(name="CE", label_smoothing=0.1),
    level=amp_level,
).set_train()
images = ms.Tensor(np.random.default_rng(0).normal(size=(BATCH, 3, side, side)), ms.float32)
labels = ms.Tensor(np.arange(BATCH), ms.int32)
for _ in range(STEPS):
    step(images, labels).asnumpy()
