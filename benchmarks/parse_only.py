"""The yardstick for small requests: an endpoint that parses a JSON body and does nothing else."""

from fastapi import FastAPI, Request

app = FastAPI()


@app.get("/health")
def health() -> None:
    pass


@app.post("/parse")
async def parse(request: Request) -> int:
    return len(await request.json())
