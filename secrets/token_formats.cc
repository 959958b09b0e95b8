#include "secrets/token_formats.h"

namespace escrow::secrets {
namespace {

using enum Alphabet;

// docs/credentials.md lists these. A short prefix needs an exact length, or names in source code match it.
constexpr TokenFormat kFormats[] = {
    {"1password", "ops_eyJ", word, 200, 2000},
    {"age", "AGE-SECRET-KEY-1", upper, 58, 58},
    {"anthropic", "sk-ant-", word, 32, 200},
    {"anthropic", "sk-ant-admin01-", word, 32, 200},
    {"anthropic", "sk-ant-api03-", word, 32, 200},
    {"anthropic", "sk-ant-oat01-", word, 32, 200},
    {"anthropic", "sk-ant-ort01-", word, 32, 200},
    {"atlassian", "ATATT3", word, 150, 250},
    {"aws", "AKIA", upper, 16, 16},
    {"aws", "ASIA", upper, 16, 16},
    {"buildkite", "bkua_", alnum, 40, 53},
    {"databricks", "dapi", hex, 32, 32},
    {"digitalocean", "doo_v1_", hex, 64, 64},
    {"digitalocean", "dop_v1_", hex, 64, 64},
    {"digitalocean", "dor_v1_", hex, 64, 64},
    {"docker", "dckr_pat_", word, 27, 36},
    {"doppler", "dp.pt.", alnum, 40, 44},
    {"figma", "figd_", word, 40, 54},
    {"github", "gho_", alnum, 36, 251},
    {"github", "ghp_", alnum, 36, 251},
    {"github", "ghr_", alnum, 36, 251},
    {"github", "ghs_", alnum, 36, 251},
    {"github", "ghu_", alnum, 36, 251},
    {"github", "github_pat_", word, 82, 244},
    {"gitlab", "gldt-", word, 20, 64},
    {"gitlab", "glpat-", word, 20, 300},
    {"gitlab", "glptt-", word, 20, 64},
    {"gitlab", "glrt-", word, 20, 300},
    {"google", "AIza", word, 35, 35},
    {"google", "GOCSPX-", word, 28, 28},
    {"google", "ya29.", dotted, 50, 2048},
    {"grafana", "glsa_", word, 41, 41},
    {"groq", "gsk_", alnum, 52, 52},
    {"huggingface", "hf_", alnum, 34, 34},
    {"linear", "lin_api_", alnum, 40, 40},
    {"netlify", "nfp_", alnum, 36, 36},
    {"notion", "ntn_", alnum, 46, 46},
    {"npm", "npm_", alnum, 36, 36},
    {"openai", "sk-", alnum, 48, 48},
    {"openai", "sk-admin-", word, 40, 250},
    {"openai", "sk-proj-", word, 40, 250},
    {"openai", "sk-svcacct-", word, 40, 250},
    {"openrouter", "sk-or-v1-", hex, 64, 64},
    {"perplexity", "pplx-", alnum, 48, 48},
    {"planetscale", "pscale_tkn_", word, 32, 64},
    {"postman", "PMAK-", word, 59, 59},
    {"pulumi", "pul-", hex, 40, 40},
    {"pypi", "pypi-AgE", word, 50, 1000},
    {"replicate", "r8_", alnum, 37, 37},
    {"rubygems", "rubygems_", hex, 48, 48},
    {"sendgrid", "SG.", dotted, 66, 66},
    {"sentry", "sntryu_", hex, 64, 64},
    {"shopify", "shpat_", hex, 32, 32},
    {"shopify", "shpss_", hex, 32, 32},
    {"slack", "hooks.slack.com/services/", path, 43, 56},
    {"slack", "xapp-", word, 40, 200},
    {"slack", "xoxb-", word, 30, 200},
    {"slack", "xoxp-", word, 30, 200},
    {"square", "sq0atp-", word, 22, 22},
    {"square", "sq0csp-", word, 43, 43},
    {"stripe", "rk_live_", alnum, 24, 247},
    {"stripe", "sk_live_", alnum, 24, 247},
    {"stripe", "sk_test_", alnum, 24, 247},
    {"stripe", "whsec_", alnum, 32, 64},
    {"supabase", "sbp_", hex, 40, 40},
    {"tailscale", "tskey-", word, 32, 100},
    {"vault", "hvs.", word, 90, 300},
    {"xai", "xai-", alnum, 80, 80},
};

}  // namespace

bool is_in(Alphabet alphabet, char c) {
  if (c >= '0' && c <= '9') return true;
  if (c >= 'a' && c <= 'z') return alphabet != upper && (alphabet != hex || c <= 'f');
  if (c >= 'A' && c <= 'Z') return alphabet != hex;
  if (c == '-' || c == '_') return alphabet == word || alphabet == dotted;
  return (c == '.' && alphabet == dotted) || (c == '/' && alphabet == path);
}

std::span<const TokenFormat> token_formats() {
  return kFormats;
}

const TokenFormat* format_by_prefix(std::string_view value) {
  const TokenFormat* best = nullptr;
  for (const TokenFormat& format : kFormats) {
    if (value.starts_with(format.prefix) && (!best || format.prefix.size() > best->prefix.size()))
      best = &format;
  }
  return best;
}

}  // namespace escrow::secrets
