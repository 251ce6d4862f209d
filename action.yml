name: Ashore
description: Deploy to Kubernetes or Docker Compose, and either prove the deploy healthy or say why it is not
branding: {icon: anchor, color: blue}
inputs:
  command:
    description: What to run, such as "plan deploy/ --app shop". Quotes group words, and nothing is expanded. With none, Ashore is only installed
  version:
    description: The release to install. The default is that of the tag or the commit that the action is pinned to, and for a branch the latest
  sha256:
    description: The checksum that the archive must have. The default is that in the release's SHA256SUMS
  releases:
    description: The releases page to install from. The default is that of the action's repository
  working-directory:
    description: Where the command runs
    default: .
  comment:
    description: Whether a plan is kept as one comment on the pull request
    default: "true"
  comment-key:
    description: Tells the comments of several plans apart. The default is the job's name, with the command and its folder
  token:
    description: For the comment, with the permission pull-requests write
    default: ${{ github.token }}
outputs:
  ok:
    description: true if the command succeeded
    value: ${{ steps.run.outputs.ok }}
  changed:
    description: true if it changed something, or for a plan, would
    value: ${{ steps.run.outputs.changed }}
  exit-code:
    description: Its exit code
    value: ${{ steps.run.outputs.exit-code }}
  revision:
    description: The app's revision, if it has one
    value: ${{ steps.run.outputs.revision }}
  report:
    description: The path of the JSON report
    value: ${{ steps.run.outputs.report }}
runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/ci/action-install"'
      env:
        ACTION_REF: ${{ github.action_ref }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_SHA256: ${{ inputs.sha256 }}
        INPUT_RELEASES: ${{ inputs.releases }}
    - id: run
      if: inputs.command != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: exec "$GITHUB_ACTION_PATH/ci/action-run"
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_COMMENT_KEY: ${{ inputs.comment-key || format('{0} {1} {2}', github.job, inputs.working-directory, inputs.command) }}
        INPUT_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
