"""A W&B server on loopback, with just enough of the protocol to carry the real client."""

import base64
import json
import re
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "0123456789abcdef" * 2 + "01234567"
PROJECT = {"id": "p", "name": "project", "entity": {"id": "e", "name": "team"}}


@dataclass
class Run:
    fields: dict = field(default_factory=dict)
    history: list = field(default_factory=list)
    lines_received: int = 0
    summary: dict = field(default_factory=dict)
    exit_code: int | None = None

    @property
    def config(self):
        return {key: item["value"] for key, item in json.loads(self.fields["config"]).items()}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.bodies.append(body)
        if not server.answering.is_set():
            server.answering.wait()
            self.close_connection = True
            return
        status, reply = 200, {}
        if server.too_many(self.path, body):
            status, reply = 429, {"error": "rate limit exceeded"}
        elif self.command == "PUT":
            server.files[self.path.removeprefix("/storage/")] = body
        elif self.headers.get("Authorization") != "Basic " + base64.b64encode(f"api:{KEY}".encode()).decode():
            status, reply = 401, {"errors": [{"message": "user is not logged in"}]}
        elif self.path.endswith("/file_stream"):
            status = server.stream_status
            if status == 200:
                server.stream(self.path.split("/")[-2], json.loads(body))
        else:
            request = json.loads(body)
            operation = re.search(r"(?:query|mutation)\s+(\w+)", request["query"])[1]
            answer = getattr(server, operation, lambda **_: {})
            reply = {"data": answer(**request.get("variables") or {})}
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_POST


class StandIn(ThreadingHTTPServer):
    """Methods in CamelCase answer the GraphQL operation of that name."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs = defaultdict(Run)
        self.bodies, self.files, self.artifacts, self.committed = [], {}, {}, set()
        self.sweep, self.trials = None, []
        self.stream_status = 200
        self.too_many = lambda path, body: False
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """Clients are killed in mid-request on purpose."""

    def close(self):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def named(self, job_type):
        runs = [run for run in list(self.runs.values()) if run.fields.get("jobType") == job_type]
        named = {run.fields["displayName"]: run for run in runs}
        assert len(named) == len(runs), "a run is on the server twice"
        return named

    def stream(self, name, request):
        run, files = self.runs[name], request.get("files", {})
        if chunk := files.get("wandb-history.jsonl"):
            run.history[chunk["offset"] :] = map(json.loads, chunk["content"])
            run.lines_received += len(chunk["content"])
        for line in files.get("wandb-summary.json", {}).get("content", []):
            run.summary = json.loads(line)
        if request.get("complete"):
            run.exit_code = request["exitcode"]

    def Viewer(self, **_):
        viewer = {"id": "v", "entity": "team", "username": "user", "flags": "{}", "teams": {"edges": []}}
        return {"viewer": viewer}

    def ServerFeaturesQuery(self, **_):
        return {"serverInfo": {"features": []}}

    def UpsertBucket(self, **fields):
        name = fields.get("name") or fields["id"]
        run = self.runs[name]
        run.fields |= {key: value for key, value in fields.items() if value is not None}
        project = PROJECT | {"name": run.fields["project"]}
        bucket = {"id": name, "name": name, "displayName": run.fields.get("displayName"), "project": project}
        return {"upsertBucket": {"bucket": bucket | {"historyLineCount": len(run.history)}}}

    def RunResumeStatus(self, name, **_):
        if name not in self.runs:
            return {"model": PROJECT | {"bucket": None}}
        run = self.runs[name]
        bucket = {
            "id": name,
            "name": name,
            "displayName": run.fields.get("displayName"),
            "notes": run.fields.get("notes"),
            "config": run.fields["config"],
            "summaryMetrics": json.dumps(run.summary),
            "historyLineCount": len(run.history),
            "historyTail": json.dumps([json.dumps(row) for row in run.history[-1:]]),
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "logLineCount": 0,
            "tags": run.fields.get("tags", []),
            "wandbConfig": '{"t": 1}',
        }
        return {"model": PROJECT | {"bucket": bucket}}

    def _slot(self, path):
        return {"uploadUrl": f"{self.url}/storage/{path}", "uploadHeaders": []}

    def CreateRunFiles(self, run, files, **_):
        slots = [{"name": name, **self._slot(f"{run}/{name}")} for name in files]
        return {"createRunFiles": {"runID": run, "uploadHeaders": [], "files": slots}}

    def ArtifactType(self, **_):
        return {"project": None}

    def ArtifactByID(self, id, **_):
        artifact = {
            "__typename": "Artifact",
            "id": id,
            "artifactSequence": {"name": "results", "project": PROJECT | {"internalId": "p"}},
            "artifactType": {"name": "results"},
            "state": "COMMITTED",
            "tags": [],
            "ttlIsInherited": False,
            **dict.fromkeys(["digest", "commitHash", "createdAt", "updatedAt", "description"], ""),
            **dict.fromkeys(["versionIndex", "ttlDurationSeconds", "historyStep", "size", "fileCount"], 0),
            "metadata": None,
        }
        return {"artifact": artifact}

    def CreateArtifact(self, input):
        name = f"{input['artifactCollectionName']}.{input['digest']}"
        self.artifacts[name] = input
        state = "COMMITTED" if name in self.committed else "PENDING"
        return {"createArtifact": {"artifact": {"id": name, "state": state, "artifactSequence": {}}}}

    def CreateArtifactManifest(self, artifactID, **_):
        manifest = {"id": artifactID, "file": {"id": "f", **self._slot(f"manifests/{artifactID}")}}
        return {"createArtifactManifest": {"artifactManifest": manifest}}

    def UpdateArtifactManifest(self, artifactManifestID, **_):
        return {"updateArtifactManifest": self.CreateArtifactManifest(artifactManifestID).popitem()[1]}

    def CreateArtifactFiles(self, input):
        edges = [
            {
                "node": self._slot(f"{file['artifactID']}/{file['name']}")
                | {"artifact": {"id": file["artifactID"]}}
            }
            for file in input["artifactFiles"]
        ]
        return {"createArtifactFiles": {"files": {"edges": edges}}}

    def CommitArtifact(self, artifactID):
        self.committed.add(artifactID)
        return {"commitArtifact": {"artifact": {"id": artifactID, "digest": "d"}}}

    def UpsertSweep(self, config, projectName, **_):
        self.sweep = config
        sweep = {"name": "search1", "project": PROJECT | {"name": projectName}}
        return {"upsertSweep": {"sweep": sweep, "configValidationWarnings": []}}

    def SweepWithRuns(self, **_):
        return {
            "project": {"sweep": {"id": "s", "name": "search1", "config": self.sweep, "runs": {"edges": []}}}
        }

    def CreateAgent(self, **_):
        return {"createAgent": {"agent": {"id": "agent1"}}}

    def Heartbeat(self, **_):
        commands = [self.trials.pop(0)] if self.trials else []
        return {"agentHeartbeat": {"agent": {"id": "agent1"}, "commands": json.dumps(commands)}}
