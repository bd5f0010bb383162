apiVersion: kube-gatehouse.io/v1alpha1
kind: Test
metadata:
  name: aws
spec:
  given: [aws.yaml, cluster/platform.yaml]
  cases:
    - name: private, encrypted storage
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_db_instance.this,
              type: aws_db_instance,
              change: { actions: [create], after: { publicly_accessible: false, storage_encrypted: true } },
            }
          - {
              address: aws_rds_cluster_instance.this,
              type: aws_rds_cluster_instance,
              change: { actions: [create], after: {}, after_unknown: { publicly_accessible: true } },
            }
          - {
              address: aws_ebs_volume.this,
              type: aws_ebs_volume,
              change: { actions: [create], after: { encrypted: true } },
            }
      expect: { denied: [] }
    - name: a public database
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_db_instance.this,
              type: aws_db_instance,
              change: { actions: [create], after: { publicly_accessible: true, storage_encrypted: true } },
            }
      expect: { denied: [guardrail/aws/private-databases] }
    - name: a database with encryption unset
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_db_instance.this,
              type: aws_db_instance,
              change: { actions: [create], after: { storage_encrypted: null } },
            }
      expect: { denied: [guardrail/aws/encrypted-storage] }
    - name: a volume with encryption unset
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_ebs_volume.this,
              type: aws_ebs_volume,
              change: { actions: [create], after: {}, after_unknown: { encrypted: true } },
            }
      expect: { denied: [guardrail/aws/encrypted-storage] }
    - name: SSH from inside, and HTTPS from anywhere
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_security_group.this,
              type: aws_security_group,
              change:
                {
                  actions: [create],
                  after:
                    {
                      ingress:
                        [
                          { protocol: tcp, from_port: 22, to_port: 22, cidr_blocks: ["10.0.0.0/8"] },
                          { protocol: tcp, from_port: 443, to_port: 443, cidr_blocks: ["0.0.0.0/0"] },
                        ],
                    },
                  after_unknown: { ingress: [{ security_groups: true }, {}] },
                },
            }
          - {
              address: aws_security_group.this,
              type: aws_security_group,
              change: { actions: [create], after: {}, after_unknown: { ingress: true } },
            }
          - {
              address: aws_security_group_rule.this,
              type: aws_security_group_rule,
              change: { actions: [create], after: { type: egress, protocol: "-1", cidr_blocks: ["0.0.0.0/0"] } },
            }
      expect: { denied: [] }
    - name: a range of ports in a group
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_security_group.this,
              type: aws_security_group,
              change:
                {
                  actions: [create],
                  after: { ingress: [{ protocol: tcp, from_port: 0, to_port: 1024, cidr_blocks: ["0.0.0.0/0"] }] },
                },
            }
      expect: { denied: [guardrail/aws/no-open-ssh] }
    - name: SSH in a rule of its own
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_security_group_rule.this,
              type: aws_security_group_rule,
              change:
                {
                  actions: [create],
                  after: { protocol: tcp, from_port: 22, to_port: 22, type: ingress, ipv6_cidr_blocks: ["::/0"] },
                },
            }
      expect: { denied: [guardrail/aws/no-open-ssh] }
    - name: every protocol in a rule of its own
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_vpc_security_group_ingress_rule.this,
              type: aws_vpc_security_group_ingress_rule,
              change: { actions: [create], after: { ip_protocol: "-1", cidr_ipv4: "0.0.0.0/0" } },
            }
      expect: { denied: [guardrail/aws/no-open-ssh] }
    - name: a whole block
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_s3_bucket_public_access_block.this,
              type: aws_s3_bucket_public_access_block,
              change:
                {
                  actions: [create],
                  after:
                    {
                      block_public_acls: true,
                      block_public_policy: true,
                      ignore_public_acls: true,
                      restrict_public_buckets: true,
                    },
                },
            }
      expect: { denied: [] }
    - name: part of a block
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_s3_bucket_public_access_block.this,
              type: aws_s3_bucket_public_access_block,
              change:
                {
                  actions: [create],
                  after:
                    {
                      block_public_acls: true,
                      block_public_policy: false,
                      ignore_public_acls: true,
                      restrict_public_buckets: true,
                    },
                },
            }
      expect: { denied: [guardrail/aws/public-access-block] }
    - name: tokens are required
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_instance.this,
              type: aws_instance,
              change:
                {
                  actions: [create],
                  after: { metadata_options: [{ http_tokens: required }] },
                  after_unknown: { metadata_options: [{ http_endpoint: true }] },
                },
            }
      expect: { denied: [] }
    - name: metadata_options unset
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_instance.this,
              type: aws_instance,
              change: { actions: [create], after: {}, after_unknown: { metadata_options: true } },
            }
      expect: { denied: [guardrail/aws/imdsv2] }
    - name: a private cluster
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_eks_cluster.this,
              type: aws_eks_cluster,
              change:
                {
                  actions: [create],
                  after: { vpc_config: [{ endpoint_public_access: false }] },
                  after_unknown: { vpc_config: [{ vpc_id: true }] },
                },
            }
      expect: { denied: [] }
    - name: a public cluster
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_eks_cluster.this,
              type: aws_eks_cluster,
              change: { actions: [create], after: { vpc_config: [{ endpoint_public_access: true }] } },
            }
      expect: { denied: [guardrail/aws/private-eks-endpoint] }
