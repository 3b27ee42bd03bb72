"""A small residual U-Net that marks the nodule at the pointer, and says whether there is one."""

import torch
from torch import Tensor, nn

from nodulesuite.outlining.view import CHANNELS

WIDTHS = (16, 32, 64, 96)


def _layer(convolution: nn.Conv3d | nn.ConvTranspose3d) -> nn.Sequential:
    return nn.Sequential(convolution, nn.BatchNorm3d(convolution.out_channels), nn.ReLU(inplace=True))


def _keeping_size(inputs: int, outputs: int) -> nn.Sequential:
    return _layer(nn.Conv3d(inputs, outputs, 3, padding=1, bias=False))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _keeping_size(width, width), nn.Conv3d(width, width, 3, padding=1, bias=False), nn.BatchNorm3d(width)
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.layers(features))


class OutlinerNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        finest, *coarser = WIDTHS
        steps = list(zip(WIDTHS, coarser, strict=False))
        self.first = _keeping_size(CHANNELS, finest)
        self.down = nn.ModuleList(
            nn.Sequential(_layer(nn.Conv3d(fine, coarse, 2, stride=2, bias=False)), _Residual(coarse))
            for fine, coarse in steps
        )
        self.up = nn.ModuleList(nn.ConvTranspose3d(coarse, fine, 2, stride=2, bias=False) for fine, coarse in steps)
        # At the finest level, where layers cost most, there is only one.
        self.merge = nn.ModuleList([_keeping_size(finest, finest), *(_Residual(width) for width in coarser[:-1])])
        self.voxels = nn.Linear(finest, 1)
        nn.init.constant_(self.voxels.bias, -3.0)
        self.nodule = nn.Sequential(nn.Linear(sum(coarser) + WIDTHS[-1], 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        levels = self.encode(views)
        return self.mark(levels), self.recognise(levels)

    def encode(self, views: Tensor) -> list[Tensor]:
        """Features at each level, from fine to coarse."""
        levels = [self.first(views)]
        for down in self.down:
            levels.append(down(levels[-1]))
        return levels

    def mark(self, levels: list[Tensor]) -> Tensor:
        """The log-odds of each voxel."""
        features = levels[-1]
        for level in reversed(range(len(self.up))):
            features = self.merge[level](self.up[level](features) + levels[level])
        log_odds: Tensor = self.voxels(features.movedim(1, -1))[..., 0]
        return log_odds

    def recognise(self, levels: list[Tensor]) -> Tensor:
        """The log-odds of a nodule, from the middle of each coarser level and the whole of the coarsest."""
        pooled = [levels[-1].mean(dim=(2, 3, 4))]
        for features in levels[1:]:
            middle = slice(features.shape[-1] // 2 - 1, features.shape[-1] // 2 + 1)
            pooled.append(features[..., middle, middle, middle].mean(dim=(2, 3, 4)))
        log_odds: Tensor = self.nodule(torch.cat(pooled, dim=1))[:, 0]
        return log_odds
