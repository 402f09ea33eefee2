from steadyroll.kube.templates import differences


def template(*containers, annotations=None, **spec):
    return {"metadata": {"annotations": annotations or {}}, "spec": {"containers": list(containers), **spec}}


def main(image="app:v1", password="old-secret", **fields):
    env = [{"name": "MODE", "value": "fast"}, {"name": "PASSWORD", "value": password}]
    return {"name": "main", "image": image, "env": env, **fields}


def test_images_and_fields_are_named_and_no_other_value():
    before = template(main(), {"name": "proxy", "image": "proxy:1"}, annotations={"checksum": "secret-1"})
    after = template(
        main("app:v2", "new-secret", args=["--token=secret"]),
        annotations={"checksum": "secret-2"},
        initContainers=[{"name": "migrate", "image": "migrate:1", "command": ["secret"]}],
        volumes=[{"name": "secret"}],
    )
    assert list(differences(before, after)) == [
        "main: app:v1 -> app:v2",
        "migrate: added, with migrate:1",
        "proxy: removed",
        "main: args, env PASSWORD",
        "volumes",
        "annotations checksum",
    ]
