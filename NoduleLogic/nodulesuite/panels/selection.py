"""Keeping the selected nodule and the slice views together, whether or not there are results."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import slicer
from slicer.i18n import tr as _

from nodulesuite.panels import views
from nodulesuite.panels.side_by_side import side_by_side
from nodulesuite.panels.watcher import watcher
from nodulesuite.scene import showing
from nodulesuite.scene.drawing import Drawing, DrawnSegment
from nodulesuite.scene.settings import SceneSettings


class Selection:
    """The three modules share one selection. It goes by the segments as they are drawn now, ticked or not."""

    def __init__(self, scene: Any) -> None:
        self.scene, self.settings = scene, SceneSettings(scene)
        # True while a tool uses the clicks in the views, which then select nothing, and nor does scrolling.
        self.clicks_are_taken = False
        self._drawing = Drawing()
        self._drawing_of: object = None
        # The inputs with their selected segment, and what the views showed, when last looked at.
        self._seen: object = None
        self._seen_shares: dict[str, float] = {}
        # The inputs and the segment that was last selected for the reader, and not by them.
        self._suggested: object = None
        # The same, if it only takes the place of one that has gone, and the reader has yet to turn to it.
        self._stand_in: object = None
        # Rises whenever the reader selects a nodule.
        self.choices = 0

    @property
    def segment_id(self) -> str:
        return self.settings.current.selected

    @property
    def drawing(self) -> Drawing:
        """The current CT's segments. They are read again only after an edit."""
        inputs = self.settings.inputs
        if self._drawing_of != (inputs, watcher().edits):
            self._drawing_of, self._drawing = (inputs, watcher().edits), Drawing.of(*inputs)
        return self._drawing

    @property
    def segment(self) -> DrawnSegment | None:
        return self.drawing.segments.get(self.segment_id)

    @property
    def is_suggested(self) -> bool:
        return self._suggested == (self.settings.inputs, self.segment_id)

    @property
    def is_stand_in(self) -> bool:
        return self._stand_in == (self.settings.inputs, self.segment_id)

    @property
    def is_in_sight(self) -> bool:
        """False if no view shows the selected nodule."""
        return self.shares().get(self.segment_id) != 0

    @property
    def is_settled(self) -> bool:
        """False after a change of CT or of selection, when the views' position says nothing of the reader's wish."""
        return self._seen == (self.settings.inputs, self.settings.current.selected)

    def choose(self, segment_id: str, *, zoom: bool = True) -> None:
        """Select the segment and show it. Without `zoom`, as after a click on it, a view that shows it stays put."""
        self.choices += 1
        self.take_up(segment_id)
        self.show(zoom=zoom)
        watcher().redraw()

    def take_up(self, segment_id: str) -> None:
        """Select the segment that the reader is working on, and leave the views where they are."""
        # A tool may have drawn it only just now.
        self.forget_drawing()
        self.settings.current.selected, self._suggested, self._stand_in = segment_id, None, None
        side_by_side().leave_earlier_nodule()
        self.settle()

    def suggest(self, segment_id: str) -> None:
        """Select a segment on the reader's behalf."""
        self.settings.current.selected = segment_id
        self._suggested = (self.settings.inputs, segment_id)

    def show(self, *, zoom: bool = True) -> None:
        """Bring the selected segment into the views."""
        volume = self.settings.current.volume
        if volume and not zoom:
            views.bring_views_to(volume, self.segment)
        elif side_by_side().is_on:
            side_by_side().show(self.segment_id)
        elif volume:
            views.show_segment(volume, self.segment)
        self.settle()

    def keep_on_show(self, segment_ids: Sequence[str], *, entering: bool) -> None:
        """Bring the selected nodule into view, unless the reader has moved the views from it in this module.

        `segment_ids` has the most worrying first, which is selected if none is.
        """
        shares, must_show = self.shares(), entering or not self.is_settled
        if self.segment is None and segment_ids:
            has_gone = bool(self.segment_id) and not must_show
            # A nodule that the views already show is the one that the reader is looking at.
            self.suggest(next((key for key in segment_ids if shares.get(key) == 1), segment_ids[0]))
            self._stand_in = self._suggested if has_gone else None
        if must_show and shares.get(self.segment_id, 1) != 1:
            self.show()
        self.settle()

    def forget_drawing(self) -> None:
        self._drawing, self._drawing_of = Drawing(), None

    def shares(self) -> dict[str, float]:
        """For each segment that could be a nodule, the share of this CT's views that show it."""
        volume = self.settings.current.volume
        own_views = showing.views_of(volume) if volume else []
        boxes_lps = {one.id: one.place.corners_lps for one in self.drawing.nodules if one.place}
        return dict(zip(boxes_lps, showing.shares_of_views(own_views, list(boxes_lps.values())), strict=True))

    def settle(self) -> None:
        """Take the views and the selection as they are; only a later move is followed."""
        self._seen, self._seen_shares = (self.settings.inputs, self.settings.current.selected), self.shares()

    def follow_views(self, *, entering: bool) -> None:
        """If the reader has moved the views to another nodule, select it."""
        current, shares = self.settings.current, self.shares()
        if self.clicks_are_taken or side_by_side().earlier_only:
            return
        if not (shares and current.selected and self.is_settled) or shares == self._seen_shares:
            return
        best = max(shares, key=shares.__getitem__)
        # Another module moves the views for its own reasons, so after one only a jump to a nodule counts.
        if shares[best] > shares.get(current.selected, 0) and (shares[best] == 1 or not entering):
            current.selected, self._stand_in = best, None
            self.settle()

    def notice(self) -> str:
        """Why the views do not go with the selected nodule's numbers; empty if they do."""
        current, shares = self.settings.current, self.shares()
        if others := [scan for scan in showing.scans_in_front(self.scene) if scan is not current.volume]:
            covered: str = _("'{}' lies over this CT in the views' foreground layer. These numbers are of '{}'.")
            return covered.format(others[0].GetName(), current.volume.GetName())
        share = shares.get(current.selected)
        if self.segment and share is not None and (share == 0 or share < max(shares.values())):
            return str(_("The views are not on '{}'. Click its row to see it.").format(self.segment.name))
        return ""


@cache
def selection() -> Selection:
    return Selection(slicer.mrmlScene)
