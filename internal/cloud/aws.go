// Package cloud holds what a configuration asks of the outside world with credentials:
// SOPS files, AWS identities and roles, and the S3 bucket that keeps state.
package cloud

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/proc"
)

const defaultRoleDuration = time.Hour

// loadConfig lets env, and then the options, override what the SDK finds in this process's environment.
func loadConfig(ctx context.Context, env proc.Env, options ...func(*awsconfig.LoadOptions) error) (aws.Config, error) {
	fromEnv := func(o *awsconfig.LoadOptions) error {
		o.Region, o.DefaultRegion = cmp.Or(env["AWS_REGION"], env["AWS_DEFAULT_REGION"]), "us-east-1"
		o.BaseEndpoint = env["AWS_ENDPOINT_URL"]
		if strings.EqualFold(env["AWS_EC2_METADATA_DISABLED"], "true") {
			o.EC2IMDSClientEnableState = imds.ClientDisabled
		}
		if key := env["AWS_ACCESS_KEY_ID"]; key != "" {
			o.Credentials = credentials.NewStaticCredentialsProvider(key, env["AWS_SECRET_ACCESS_KEY"], env["AWS_SESSION_TOKEN"])
		} else if profile := env["AWS_PROFILE"]; profile != os.Getenv("AWS_PROFILE") {
			o.SharedConfigProfile = profile
		}
		return nil
	}
	return awsconfig.LoadDefaultConfig(ctx, append([]func(*awsconfig.LoadOptions) error{fromEnv}, options...)...)
}

// signIn acts as the user of env, or as a role that this user assumes.
func signIn(ctx context.Context, env proc.Env, role config.Role) (aws.Config, error) {
	session, err := loadConfig(ctx, env)
	if err == nil && role.ARN != "" {
		session.Credentials = assume(session, role, "")
	}
	return session, err
}

type tokenText string

func (t tokenText) GetIdentityToken() ([]byte, error) { return []byte(t), nil }

func assume(session aws.Config, role config.Role, externalID string) aws.CredentialsProvider {
	client := sts.NewFromConfig(session)
	name := cmp.Or(role.SessionName, fmt.Sprint("yuba-", time.Now().UnixNano()))
	duration := cmp.Or(role.Duration, defaultRoleDuration)
	var provider aws.CredentialsProvider = stscreds.NewAssumeRoleProvider(client, role.ARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration, o.ExternalID = name, duration, optional(externalID)
	})
	if role.WebIdentityToken != "" {
		var token stscreds.IdentityTokenRetriever = tokenText(role.WebIdentityToken)
		if _, err := os.Stat(role.WebIdentityToken); err == nil {
			token = stscreds.IdentityTokenFile(role.WebIdentityToken)
		}
		provider = stscreds.NewWebIdentityRoleProvider(client, role.ARN, token, func(o *stscreds.WebIdentityRoleOptions) {
			o.RoleSessionName, o.Duration = name, duration
		})
	}
	return aws.NewCredentialsCache(provider)
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// RoleEnv assumes a role, and gives the environment variables that make a program act as it.
func RoleEnv(ctx context.Context, env proc.Env, role config.Role) (proc.Env, error) {
	session, err := signIn(ctx, env, role)
	if err != nil {
		return nil, err
	}
	keys, err := session.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot assume %s: %w. Check your AWS credentials, and that the role trusts them", role.ARN, err)
	}
	return keysEnv(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken), nil
}

func keysEnv(key, secret, token string) proc.Env {
	return proc.Env{"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret, "AWS_SESSION_TOKEN": token, "AWS_SECURITY_TOKEN": token}
}

// IsKeyVariable reports whether RoleEnv sets a variable.
func IsKeyVariable(name string) bool {
	_, set := keysEnv("", "", "")[name]
	return set
}

// Identity answers get_aws_account_id and its kin, by the function's name.
func Identity(ctx context.Context, env proc.Env, function string, role config.Role) (string, error) {
	session, err := signIn(ctx, env, role)
	if err != nil {
		return "", err
	}
	if function == "get_aws_account_alias" {
		return accountAlias(ctx, session, env)
	}
	caller, err := callerIdentity(ctx, session)
	if err != nil {
		return "", err
	}
	return aws.ToString(map[string]*string{
		"get_aws_account_id": caller.Account, "get_aws_caller_identity_arn": caller.Arn, "get_aws_caller_identity_user_id": caller.UserId,
	}[function]), nil
}

func callerIdentity(ctx context.Context, session aws.Config) (*sts.GetCallerIdentityOutput, error) {
	caller, err := sts.NewFromConfig(session).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return nil, fmt.Errorf("%w. Check your AWS credentials", err)
	}
	return caller, nil
}

// accountAlias is empty for an account without one.
func accountAlias(ctx context.Context, session aws.Config, env proc.Env) (string, error) {
	host, region := "iam.amazonaws.com", "us-east-1"
	switch partitionOf(session.Region) {
	case "aws-cn":
		host, region = "iam.cn-north-1.amazonaws.com.cn", "cn-north-1"
	case "aws-us-gov":
		host, region = "iam.us-gov.amazonaws.com", "us-gov-west-1"
	}
	iam := service{session, "iam", region, cmp.Or(env["AWS_ENDPOINT_URL_IAM"], aws.ToString(session.BaseEndpoint), "https://"+host)}
	answer, err := iam.post(ctx, map[string]string{"Content-Type": "application/x-www-form-urlencoded"}, []byte("Action=ListAccountAliases&Version=2010-05-08"))
	if err != nil {
		return "", err
	}
	var listed struct {
		Alias string `xml:"ListAccountAliasesResult>AccountAliases>member"`
	}
	err = xml.Unmarshal(answer, &listed)
	return listed.Alias, err
}

func partitionOf(region string) string {
	switch {
	case strings.HasPrefix(region, "cn-"):
		return "aws-cn"
	case strings.HasPrefix(region, "us-gov-"):
		return "aws-us-gov"
	}
	return "aws"
}
