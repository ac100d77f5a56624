import re

import pytest

from rpca_video.errors import OptionError
from rpca_video.live.address import parse_address
from tests.live.rig import PASSWORD


@pytest.mark.parametrize(
    ("text", "kind", "name", "label"),
    [
        ("0", "camera", "camera 0", "camera0"),
        ("/dev/video97", "camera", "/dev/video97", "video97"),
        ("video=Front Door", "camera", "camera Front Door", "Front-Door"),
        ("-", "pipe", "stdin", "stdin"),
        ("clips/12:30.mp4", "file", "clips/12:30.mp4", "12-30"),
        ("RTSP://cam:8554/", "network", "rtsp://cam:8554", "cam-8554"),
        (f"rtsp://me:a@{PASSWORD}@cam", "network", "rtsp://cam", "cam"),
    ],
)
def test_a_source_is_named_without_its_password(text, kind, name, label):
    address = parse_address(text)

    assert (address.kind, address.name, address.label) == (kind, name, label)
    assert PASSWORD not in repr(address)


@pytest.mark.parametrize(
    "rest",
    ["/{}?enableSrtp", "/live/{}/main.m3u8", "/video?pwd={}", "?{}", "/user=me_password={}"],
)
def test_a_tag_stands_for_the_path_and_tells_cameras_apart(rest):
    door, yard = (parse_address("rtsps://cam:7441" + rest.format(end)) for end in (PASSWORD, "2"))

    tag = re.fullmatch(r"cam-7441-([0-9a-f]{4})", door.label)[1]
    assert door.name == f"rtsps://cam:7441/[{tag}]"
    assert door.label != yard.label
    assert parse_address(door.target.replace("//", "//me:new@")).label == door.label


@pytest.mark.parametrize(
    "text",
    [
        f"rtsp://me:{PASSWORD}/x@cam/main",
        f"rtsp://me:12#{PASSWORD}@cam/main",
        f"rtsp://me:[{PASSWORD}@cam/main",
        f"rtsp://me:{PASSWORD}",
        f"ftp://me:{PASSWORD}@cam/main",
        f"me:{PASSWORD}@cam/main",
    ],
)
def test_a_url_that_is_not_understood_is_refused_unquoted(text):
    with pytest.raises(OptionError) as refusal:
        parse_address(text)

    assert PASSWORD not in str(refusal.value)
    assert refusal.value.__context__ is None


@pytest.mark.parametrize("before", [("stream", "clip.mp4"), ("separate",)])
def test_a_url_in_the_wrong_place_is_quoted_without_its_password(command, before):
    done = command(*before, f"rtsp://me:{PASSWORD}@127.0.0.1/{PASSWORD}?key={PASSWORD}")

    assert done.code in (1, 2)
    assert "127.0.0.1" in done.err
    assert PASSWORD not in done.out + done.err
