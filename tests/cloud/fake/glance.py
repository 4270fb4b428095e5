"""Image v2: look-up only."""

from cloud import Cloud
from wire import Json, Refusal, Reply, Request, Routes, page

routes = Routes()


def error(refusal: Refusal) -> str:
    return refusal.message


def view(image: Json) -> Json:
    return {"status": "active", "visibility": "public", "min_ram": 0, "min_disk": 0, **image}


@routes("GET /image/v2/images")
def list_images(cloud: Cloud, request: Request) -> Reply:
    images = [view(image) for image in cloud.images]
    for key in request.query.keys() & {"id", "name", "status"}:
        images = [image for image in images if image[key] == request.option(key)]
    images, marker = page(images, request, cloud.settings.page_size)
    body: Json = {"images": images}
    if marker:
        body["next"] = request.link_after(marker).removeprefix(f"{request.origin}/image")
    return Reply(200, body)


@routes("GET /image/v2/images/*")
def show_image(cloud: Cloud, _: Request, image_id: str) -> Reply:
    for image in cloud.images:
        if image["id"] == image_id:
            return Reply(200, view(image))
    raise Refusal(404, f"No image found with ID {image_id}")
