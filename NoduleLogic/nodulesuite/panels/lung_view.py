"""The 3D view: the lungs as a pale shell, and the nodules in it.

These are actors of the views, and no nodes. So they cannot be taken for a segment, and are never saved with a scene.
"""

import math
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import qt
import slicer
import vtk
from scipy import ndimage
from slicer.i18n import tr as _
from vtk.util import numpy_support

from nodulesuite.files import digest
from nodulesuite.imaging.lungs import rough_lungs
from nodulesuite.imaging.volume import RAS_TO_LPS, Array, Volume, moved
from nodulesuite.scene.drawing import Drawing, DrawnSegment
from nodulesuite.scene.geometry import fill_image, volume_of

LUNG_COLOUR, LUNG_OPACITY = (1.0, 1.0, 1.0), 0.16
# The ring round the selected nodule leaves this much room, and a click may miss a nodule by this many pixels.
RING_GAP_MM, CLICK_REACH_PIXELS = 6.0, 10
FONT_SIZE, LETTER_GAP_MM = 14, 10.0


class LungView:
    def __init__(self) -> None:
        self._lungs: list[Any] = []
        self._lungs_of: object = None
        self._bounds_ras = np.zeros((3, 2))
        # Each nodule's actor, by its colour and its voxels.
        self._nodules: dict[str, Any] = {}
        self._nodules_of: Drawing | None = None
        # Each renderer with each actor that it was given, and what those were made from.
        self._added: list[tuple[Any, Any]] = []
        self._shown: object = None

    def show(self, volume_node: Any, drawing: Drawing, selected: str) -> None:
        """Nothing is computed while the layout has no 3D view."""
        views = [view for view in _views() if view.mrmlViewNode().IsMappedInLayout()]
        scan = _drawable(volume_node) if views else None
        if scan is None:
            self.hide()
            return
        image_time = volume_node.GetImageData().GetPointData().GetScalars().GetMTime()
        lungs_of = (image_time, scan.to_lps(scan.corners_ijk()).tolist())
        is_new_scan, shown = lungs_of != self._lungs_of, (views, lungs_of, selected)
        if shown == self._shown and drawing is self._nodules_of:
            return
        if is_new_scan:
            self._lungs_of, lungs = lungs_of, _lung_actors(scan)
            self._bounds_ras = np.reshape(lungs[0].GetBounds(), (3, 2)) if lungs else _bounds_ras(scan)
            self._lungs = [*lungs, *_side_letters(self._bounds_ras)]
        if drawing is not self._nodules_of:
            self._nodules = self._actors_of(drawing)
        self._shown, self._nodules_of = shown, drawing
        wanted = []
        for renderer in map(_renderer, views):
            marks = [mark for one in drawing.nodules if one.id == selected for mark in _marks(one, renderer)]
            wanted += [(renderer, actor) for actor in (*self._lungs, *self._nodules.values(), *marks)]
        self._keep_only(wanted)
        for view in views:
            if is_new_scan:
                _look_from_the_front(view, self._bounds_ras)
            _renderer(view).ResetCameraClippingRange()
            # Asked now, a view that is overdue would draw at once, and keep the slices and the panel waiting.
            qt.QTimer.singleShot(0, view.scheduleRender)

    def hide(self) -> None:
        for view in _views() if self._added else ():
            view.scheduleRender()
        self._keep_only([])
        self._shown = self._nodules_of = None

    def _actors_of(self, drawing: Drawing) -> dict[str, Any]:
        """A nodule that looks as it did keeps its actor."""
        actors = {}
        for nodule in drawing.nodules:
            if nodule.outline:
                mask = nodule.outline.mask
                key = digest(nodule.colour, mask.ijk_to_lps.tolist(), mask.array_zyx.shape, mask.array_zyx.tobytes())
                actors[key] = self._nodules[key] if key in self._nodules else _actor(mask, nodule.colour)
        return actors

    def _keep_only(self, wanted: list[tuple[Any, Any]]) -> None:
        """Actors that stay are not touched, since one that is taken out must be sent to the graphics card again."""
        for renderer, actor in set(self._added).difference(wanted):
            renderer.RemoveViewProp(actor)
        for renderer, actor in wanted:
            if not renderer.HasViewProp(actor):
                renderer.AddViewProp(actor)
        self._added = wanted


@cache
def lung_view() -> LungView:
    return LungView()


def nodule_under(renderer: Any, position: tuple[int, int], drawing: Drawing) -> str:
    """The id of the nodule that is drawn at this place of a 3D view, or nearest to it; empty if none is near."""
    gaps = {}
    up = np.array(renderer.GetActiveCamera().GetViewUp())
    for nodule in drawing.nodules:
        centre_ras = _ras(nodule.centre_lps)
        centre, rim = (_on_screen(renderer, point) for point in (centre_ras, centre_ras + up * nodule.width_mm / 2))
        if (gap := math.dist(centre, position)) <= max(math.dist(centre, rim), CLICK_REACH_PIXELS):
            gaps[nodule.id] = gap
    return min(gaps, key=gaps.__getitem__, default="")


def _views() -> list[Any]:
    layout = slicer.app.layoutManager()
    return [layout.threeDWidget(n).threeDView() for n in range(layout.threeDViewCount)] if layout else []


def _renderer(view: Any) -> Any:
    return view.renderWindow().GetRenderers().GetFirstRenderer()


def _drawable(volume_node: Any) -> Volume | None:
    image = volume_node.GetImageData() if volume_node else None
    if image is None or image.GetNumberOfScalarComponents() != 1:
        return None
    scan = volume_of(volume_node)
    return scan if scan.array_zyx.size and abs(np.linalg.det(scan.ijk_to_lps)) > 0 else None


def _lung_actors(scan: Volume) -> list[Any]:
    lungs = rough_lungs(scan)
    if not lungs.array_zyx.any():
        return []
    actor = _actor(lungs, LUNG_COLOUR, blur_voxels=1.0)
    actor.GetProperty().SetOpacity(LUNG_OPACITY)
    return [actor]


def _actor(mask: Volume, colour: tuple[float, ...], blur_voxels: float = 0.4) -> Any:
    """The mask's surface. A slight blur rounds the voxels' steps, and still leaves a single voxel."""
    padded = ndimage.gaussian_filter(np.pad(mask.array_zyx != 0, 2).astype(np.float32), blur_voxels)
    grid = replace(mask, array_zyx=padded, ijk_to_lps=moved(mask.ijk_to_lps, np.full(3, -2)))
    image, contour = vtk.vtkImageData(), vtk.vtkFlyingEdges3D()
    fill_image(image, grid)
    contour.SetInputData(image)
    contour.SetValue(0, 0.5)
    contour.ComputeScalarsOff()
    contour.ComputeNormalsOff()
    contour.Update()
    surface = contour.GetOutput()
    if surface.GetNumberOfPoints():
        points = numpy_support.vtk_to_numpy(surface.GetPoints().GetData())
        points[:] = _ras(grid.to_lps(points.astype(float)))
        surface.GetPoints().Modified()
    normals, mapper, actor = vtk.vtkPolyDataNormals(), vtk.vtkPolyDataMapper(), vtk.vtkActor()
    normals.SetInputData(surface)
    normals.SplittingOff()
    mapper.SetInputConnection(normals.GetOutputPort())
    actor.SetMapper(mapper)
    actor.PickableOff()
    actor.GetProperty().SetColor(*colour)
    actor.GetProperty().SetAmbient(0.3)
    return actor


def _marks(nodule: DrawnSegment, renderer: Any) -> list[Any]:
    """A ring round the selected nodule, and its name. Both face the camera."""
    centre_ras = _ras(nodule.centre_lps)
    circle, mapper, ring = vtk.vtkRegularPolygonSource(), vtk.vtkPolyDataMapper(), vtk.vtkFollower()
    circle.SetNumberOfSides(48)
    circle.SetRadius(nodule.width_mm / 2 + RING_GAP_MM)
    circle.GeneratePolygonOff()
    mapper.SetInputConnection(circle.GetOutputPort())
    ring.SetMapper(mapper)
    ring.SetCamera(renderer.GetActiveCamera())
    ring.SetPosition(*centre_ras)
    ring.PickableOff()
    ring.GetProperty().SetColor(0, 0, 0)
    ring.GetProperty().SetLineWidth(2)
    return [ring, _label(nodule.name, centre_ras + np.array([0, 0, circle.GetRadius() + 2]))]


def _side_letters(bounds_ras: Array) -> list[Any]:
    """Slicer's own letters stand round all CTs of the scene, and so are often out of sight."""
    (left, right), (_x, anterior, superior) = bounds_ras[0], bounds_ras.mean(axis=1)
    sides = ((_("R"), right + LETTER_GAP_MM), (_("L"), left - LETTER_GAP_MM))
    return [_label(letter, np.array([x, anterior, superior])) for letter, x in sides]


def _label(text: str, point_ras: Array) -> Any:
    actor = text_actor(text)
    actor.GetPositionCoordinate().SetCoordinateSystemToWorld()
    actor.GetPositionCoordinate().SetValue(*point_ras)
    actor.GetTextProperty().SetJustificationToCentered()
    return actor


def text_actor(text: str) -> Any:
    """White words on a dark ground, which can be read over any view."""
    actor = vtk.vtkTextActor()
    # VTK reads what stands between dollar signs as a formula, and a bar as a table.
    actor.SetInput(text.replace("$", "\\$").replace("|", "/"))
    actor.PickableOff()
    actor.GetTextProperty().SetFontSize(round(FONT_SIZE * slicer.app.devicePixelRatio()))
    actor.GetTextProperty().SetBackgroundOpacity(0.6)
    return actor


def _look_from_the_front(view: Any, bounds_ras: Array) -> None:
    # This also fits Slicer's own box round the scene.
    view.resetFocalPoint()
    low, high = bounds_ras.T
    camera, centre = _renderer(view).GetActiveCamera(), (low + high) / 2
    half_mm = 0.52 * max(high[2] - low[2], (high[0] - low[0] + 2 * LETTER_GAP_MM) * view.height / max(view.width, 1))
    distance_mm = half_mm / math.tan(math.radians(camera.GetViewAngle() / 2)) + (high[1] - low[1]) / 2
    camera.SetFocalPoint(*centre)
    camera.SetPosition(*(centre + np.array([0, distance_mm, 0])))
    camera.SetViewUp(0, 0, 1)
    camera.SetParallelScale(half_mm)


def _bounds_ras(scan: Volume) -> Array:
    corners = _ras(scan.to_lps(scan.corners_ijk()))
    return np.column_stack([corners.min(axis=0), corners.max(axis=0)])


def _ras(points_lps: Array) -> Array:
    return np.asarray(points_lps @ RAS_TO_LPS[:3, :3])


def _on_screen(renderer: Any, point_ras: Array) -> tuple[float, ...]:
    renderer.SetWorldPoint(*point_ras, 1)
    renderer.WorldToDisplay()
    return tuple(renderer.GetDisplayPoint()[:2])
