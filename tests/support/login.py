"""A made-up subscription: the user's login file, and a server whose refresh tokens work once."""
import base64
import json
import secrets
import threading
import time
from urllib.parse import parse_qsl


def jwt(claims):
    parts = [b'{"alg":"RS256"}', json.dumps(claims).encode(), secrets.token_bytes(64)]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


class LoginServer:
    def __init__(self, home, agent, uses=None):
        """The first access token expires after `uses` requests."""
        self.agent, self.uses = agent, uses
        self.file = home / {"claude": ".claude/.credentials.json", "codex": ".codex/auth.json"}[agent]
        self.file.parent.mkdir(exist_ok=True)
        self.issued = []
        self.requests = []
        self.asked = threading.Event()
        self.may_answer = threading.Event()
        self.may_answer.set()
        self.log_in()

    def _issue(self):
        if self.agent == "claude":
            tokens = {"access_token": "sk-ant-" + "oat01-" + secrets.token_hex(40),
                      "refresh_token": "sk-ant-" + "ort01-" + secrets.token_hex(40)}
        else:
            claims = {
                "exp": int(time.time()) + 86400, "email": "tester@example.test",
                "https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "one"}}
            tokens = {"access_token": jwt(claims), "id_token": jwt(
                claims), "refresh_token": secrets.token_hex(30)}
        self.issued.append(tokens)
        return tokens

    def log_in(self):
        """As the agent does outside."""
        tokens = self._issue()
        self.file.write_text(json.dumps({
            "claudeAiOauth": {"accessToken": tokens["access_token"], "refreshToken": tokens["refresh_token"],
                              "expiresAt": int(time.time() + 86400) * 1000, "subscriptionType": "max",
                              "scopes": ["user:inference", "user:profile"]},
            "other": "for the host alone"
        } if self.agent == "claude" else {
            "auth_mode": "chatgpt", "tokens": {**tokens, "account_id": "one"}, "other": "for the host alone",
            "last_refresh": time.strftime("%FT%TZ", time.gmtime())}))

    def accepts(self, header):
        if self.uses is not None and len(self.issued) == 1:
            self.uses -= 1
            if self.uses < 0:
                return False
        return header == "Bearer " + self.issued[-1]["access_token"]

    def refresh(self, body):
        self.requests.append(request := json.loads(body) if body[0] == "{" else dict(parse_qsl(body)))
        if request["refresh_token"] != self.issued[-1]["refresh_token"]:
            return 400, "application/json", '{"error": "invalid_grant"}'
        tokens = self._issue()
        self.asked.set()
        self.may_answer.wait()
        return 200, "application/json", json.dumps({**tokens, "expires_in": 28800})

    def is_saved(self):
        text = self.file.read_text()
        return all(token in text for token in self.issued[-1].values()) and "for the host alone" in text

    def assert_absent(self, *texts):
        for token in (token for tokens in self.issued for token in tokens.values()):
            assert not any(token[-40:] in text for text in texts)
